# cqm on an OGBench data set, scored on its five tasks: set task.dataset and task.gym_id
preset: dataset
task:
  name: gym
  reset_options: [{task_id: 1}, {task_id: 2}, {task_id: 3}, {task_id: 4}, {task_id: 5}]
agent:
  coarseness: 2.5
  lookahead: 4
budget:
  updates: 16000
evaluation:
  episodes: 250  # 50 for each task
  interim: 0
  critic_batch: 32
