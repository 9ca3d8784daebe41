# cqm on the Ant in a maze: trained within 10 m, tested at every distance
method: cqm
task:
  name: ant-maze
budget:
  updates: 34000
  steps_per_update: 32
  warmup_steps: 12800
replay:
  capacity: 200000
evaluation:
  episodes: 100
  interim: 2
  interim_episodes: 8
by_method:
  cqm:
    agent: {subgoal_steps: 16, softness: 1.5}
  crl: &contrastive
    agent: {discount: 0.99, waves: 0, learning_rate: 1e-3}
  cmd1: *contrastive
  sac:
    agent:
      discount: 0.97
      temperature: 0.003
      noise_correlation: 0
      future_goals: 0.3
      replay_goals: 0
