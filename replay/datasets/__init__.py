"""Files of episodes to train on."""
