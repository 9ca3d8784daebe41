# cqm on any Gymnasium goal environment: give task.gym_id
method: cqm
task:
  name: gym
budget:
  updates: 6000
  steps_per_update: 20
  warmup_steps: 19200
actors:
  simulations: 16
evaluation:
  interim: 2
  interim_episodes: 16
  critic_batch: 32
