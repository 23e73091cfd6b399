"""Running a `parfor`: iterations that record their effects, and the choice between one thread and all."""
