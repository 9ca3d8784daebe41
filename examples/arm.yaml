# An arm brings its tool to a point, pointing down, whatever its delay and its masses:
#   farreach train examples/arm.yaml
preset: scene
method: cqm
task:
  mjcf: arm.xml
  goal_site: tool
  success_radius: 0.02
  goal_orientation: z
  goal_direction: [0, 0, -1]
  max_speed: 2
  limits:
    - {joint: twist, speed: 1, travel: [-1, 1]}
  physics:
    delay: [0, 0.06]
    mass: [0.8, 1.2]
    noise: [0, 0.0005]
  held_out_physics:
    delay: [0.1, 0.1]
    mass: [1.3, 1.3]
budget:
  updates: 3000
