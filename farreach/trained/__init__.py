"""What uses a run's weights: the loaded policy, the evaluator and the export."""
