"""Machine learning written once: DML scripts on a fusing planner."""
