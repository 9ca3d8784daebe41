# cqm on a Gymnasium environment with legs, such as AntMaze: give task.gym_id
method: cqm
task:
  name: gym-legs
  episode_steps: 150
  unit: m
budget:
  updates: 12000
  steps_per_update: 24
  warmup_steps: 9600
actors:
  simulations: 16
replay:
  capacity: 400000
evaluation:
  episodes: 100
  interim: 2
  interim_episodes: 8
  critic_batch: 32
by_method:
  cqm:
    agent: {subgoal_steps: 12}
