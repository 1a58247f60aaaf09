"""The names and the format number of a run's files. Reading results needs these, and no torch."""

FORMAT = 1
RUN_FILE = "run.json"
RESULT_FILE = "result.json"
PREDICTIONS_FILE = "predictions.csv"
CONFUSION_FILE = "confusion.json"
