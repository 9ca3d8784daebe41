"""The ways in which `cqm` acts on its distance. Each file is one, under the file's name."""
