# cqm on a Gymnasium arm that moves an object, such as Fetch or panda-gym: give task.gym_id
preset: gym
task:
  success_step: last
agent:
  low_level_learning_rate: 0.001  # slower and steadier, for a longer run
budget:
  updates: 12000
  steps_per_update: 20
  warmup_steps: 12800
replay:
  capacity: 1000000
evaluation:
  interim: 4
  interim_episodes: 32
