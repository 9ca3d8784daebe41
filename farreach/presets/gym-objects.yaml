# cqm on a Gymnasium arm that moves an object, such as Fetch or panda-gym: give task.gym_id
preset: gym
task:
  success_step: last
budget:
  updates: 10000
  steps_per_update: 20
  warmup_steps: 12800
replay:
  capacity: 1000000
evaluation:
  interim: 4
  interim_episodes: 32
