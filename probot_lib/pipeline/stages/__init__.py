"""One module for each kind of stage, so that a change to one reruns no other."""
