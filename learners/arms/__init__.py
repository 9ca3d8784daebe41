"""What learners know about arms whose joints have position servos."""
