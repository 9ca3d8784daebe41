"""Other people's bodies with legs: from a MuJoCo file, or in a Gymnasium environment."""
