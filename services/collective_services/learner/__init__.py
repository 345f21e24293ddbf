"""The learner: keeps history, refits models in focus order, and proposes new versions."""
