"""What a scene needs to stand for a real robot: limits, contacts and unknown physics."""
