# An arm pushes a puck to a place on the table. It trains on near goals, and is tested on far ones:
#   farreach train examples/pusher.yaml
preset: scene
method: cqm
task:
  mjcf: pusher.xml
  goal_body: puck
  success_radius: 0.03
  train_radius: 0.08
  keyframe: home
  starts:
    - {joint: shoulder, low: -1.4, high: -0.3}
    - {joint: elbow, low: 1.2, high: 2.2}
    - {joint: puck, low: [0.3, -0.12, 0.02], high: [0.44, 0.12, 0.02]}
  goals:
    - {joint: puck, low: [0.3, -0.12, 0.02], high: [0.44, 0.12, 0.02]}
  observed_sites: [finger]
  action_repeat: 8
budget:
  updates: 3000
  steps_per_update: 32
evaluation:
  episodes: 50
