"""One soft actor-critic, for every method that needs one."""
