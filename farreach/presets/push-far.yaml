# cqm pushes a puck round a wall: trained within 0.1 m, tested to 1 m
method: cqm
task:
  name: push-far
budget:
  updates: 5000
  steps_per_update: 48
  warmup_steps: 12800
actors:
  simulations: 32
replay:
  capacity: 500000
evaluation:
  interim: 3
by_method:
  pa-cqm:
    task: {observation: pixels}
    budget: {updates: 9750, steps_per_update: 36, warmup_steps: 14400}
    replay: {capacity: 200000}
    evaluation: {episodes: 30}
    agent:
      controller: actor
      tool: true
      keypoints: 1
      motion_weight: 0
      encoder_updates: 250
      control_updates: 3000
      goal_radius: 0.6
      redraw: false  # decoys cost it two thirds of its precision, and the puck is 4 pixels wide
