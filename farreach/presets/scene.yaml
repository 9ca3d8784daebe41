# Your own MuJoCo file, from pictures: set task.mjcf, and task.goal_site or task.goal_body
method: pa-cqm
task:
  name: scene
budget:
  updates: 4000
  steps_per_update: 1
  warmup_steps: 16800
actors:
  simulations: 32
replay:
  capacity: 60000
evaluation:
  episodes: 16
  interim: 0
agent:
  encoder_width: 16
  coarseness: 0.4
  motion_weight: 0.1
  volume_weight: 0.1
  sketch_weight: 15
  batch_size: 128
  noise_correlation: 0.8
by_method:
  cqm:
    task: {observation: state}
    budget: {updates: 6000, steps_per_update: 96, warmup_steps: 12800}
    replay: {capacity: 600000}
  sac:
    task: {observation: state}
    budget: {updates: 12000, steps_per_update: 12, warmup_steps: 6400}
    replay: {capacity: 200000}
