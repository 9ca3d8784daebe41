"""Evaluations during a run: the evaluator as a worker, and the sharing out of the final one."""
