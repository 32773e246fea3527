"""The same small agent in each framework, with indoubt and without.

Its scripted model asks to send each of the trial's texts in one turn, and then answers with what the tools told it.
Each module has two entry points, and each call of them gets a process of its own:

- `start(trial)` runs the agent until it pauses, and saves its state.
- `resume(trial)` carries on from the saved state until the agent ends, and saves the model's answer.
"""
