"""How fast each role works, what holds a run back, and how many actors it calls for."""
