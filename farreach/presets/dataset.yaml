# cqm on a file of episodes, with no environment and so no success figures: set task.dataset
method: cqm
task:
  name: dataset
replay:
  capacity: 100_000_000  # only a limit: shards take what the data needs
