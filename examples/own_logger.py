"""A logger that writes the curves as CSV: metrics.logger=examples/own_logger.py:Curves"""

import csv

import farreach


class Curves(farreach.Logger):
    def __init__(self, run):
        super().__init__(run)
        # It leaves `held` at 0, so after a resume it is given every point again.
        self.file = (run.path / "curves.csv").open("w", buffering=1, newline="")
        self.rows = csv.writer(self.file)
        self.rows.writerow(["updates", "name", "value"])

    def log(self, point):
        self.rows.writerows([point.updates, *scalar] for scalar in point.scalars.items())

    def close(self, outcome):
        self.file.close()
