# cqm on an OGBench data set, scored on its five tasks: set task.dataset and task.gym_id
preset: dataset
task:
  name: gym
  reset_options: [{task_id: 1}, {task_id: 2}, {task_id: 3}, {task_id: 4}, {task_id: 5}]
agent:
  coarseness: 2.5
  lookahead: 4
  final_approach: 16
  learning_rate: 5e-3
  trap_weight: 8
  trap_rollouts: 0.5
  trap_candidates: 4
budget:
  updates: 16000
evaluation:
  episodes: 250  # 50 for each task
  interim: 0
  critic_batch: 32
by_method:
  hiql:
    budget: {updates: 8000}
    agent:
      <<: &wide {frequencies: [0.008, 0.22], hidden: [64, 64], learning_rate: 4e-3}
      subgoal_steps: 25
      advantage_weight: 0.5
  gciql:
    budget: {updates: 8000}
    agent: {<<: *wide, expectile: 0.8}
  gcbc:
    budget: {updates: 8000}
    agent: *wide
  graph:
    budget: {updates: 2000}
    agent: {<<: *wide, nodes: 1024, transitions: 131072}
