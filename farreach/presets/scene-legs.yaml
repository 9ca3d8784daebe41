# cqm on your own robot with legs, trained within 2 m: give task.mjcf, and task.maze if you like
method: cqm
task:
  name: scene-legs
budget:
  updates: 8000
  steps_per_update: 12
  warmup_steps: 6144
actors:
  simulations: 16
replay:
  capacity: 300000
evaluation:
  episodes: 50
  interim: 2
  interim_episodes: 4
  critic_batch: 32
by_method:
  cqm:
    agent: {subgoal_steps: 16}
