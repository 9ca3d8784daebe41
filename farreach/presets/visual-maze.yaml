# pa-cqm in a maze seen from above: trained within 1.5 m in three domains, tested beyond 24 m
method: pa-cqm
task:
  name: visual-maze
  drawn_domains: 3
  train_radius: 1.5
budget:
  updates: 4000
  steps_per_update: 16
  warmup_steps: 23040
actors:
  simulations: 32
replay:
  capacity: 100000
evaluation:
  episodes: 40
  interim_episodes: 4
  interim: 3
agent:
  keypoints: 1
  encoder_depth: 1
  camera_shift: 3
  alignment_weight: 0.5
  aligned_fraction: 0.15
  encoder_updates: 1000
  encoder_turns: 8
  control_updates: 3000
