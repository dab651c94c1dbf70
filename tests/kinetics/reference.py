"""Dosing by a plain event loop over SciPy's solvers, which shares no code with popmodel."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from helpers import engine_of
from scipy.integrate import solve_ivp
from scipy.linalg import expm

ITEMS = {"ID": 1, "TIME": 0, "EVID": 0, "CMT": 0, "AMT": 0, "RATE": 0, "SS": 0, "II": 0, "ADDL": 0}


def records(*rows, **columns):
    """A row is a dictionary of items, or a number: the time of an observation."""
    rows = [row if isinstance(row, dict) else {"TIME": row} for row in rows]
    frame = pd.DataFrame([ITEMS | row for row in rows]).assign(DV=0.0)
    return frame.assign(**columns)


def dose(time, amount, **items):
    return {"TIME": time, "EVID": 1, "AMT": amount, **items}


def predicted(text, data, etas=0):
    """popmodel's Y on each record."""
    engine = engine_of(text, data)
    [(y, _)] = engine.outcomes(engine.model.parameters.values, [engine.zero_etas() + etas])
    return y


@dataclass
class System:
    """`change` is a matrix or a function of the amounts. Dictionaries go by compartment."""

    change: object
    size: int
    share: dict = field(default_factory=dict)
    lag: dict = field(default_factory=dict)
    duration: dict = field(default_factory=dict)
    rate: dict = field(default_factory=dict)
    initial: object = 0.0

    def moved(self, amounts, inflows, span):
        if span <= 0:
            return amounts
        if callable(self.change):
            options = {"method": "LSODA", "rtol": 1e-10, "atol": 1e-12}
            path = solve_ivp(lambda _, a: self.change(a) + inflows, (0, span), amounts, **options)
            return path.y[:, -1]
        matrix = np.zeros((self.size + 1, self.size + 1))
        matrix[:-1, :-1], matrix[:-1, -1] = self.change, inflows
        return (expm(matrix * span) @ [*amounts, 1])[:-1]


@dataclass
class Infusion:
    compartment: int
    left: float
    rate: float
    modelled: bool


class Body:
    def __init__(self, time, amounts):
        self.time, self.amounts, self.waiting, self.running = time, amounts, [], []

    def plan(self, system, row, numbers):
        first = row.TIME + system.lag.get(row.CMT or 1, 0)
        self.waiting += [(first + k * row.II, row) for k in numbers]

    def advance(self, system, end):
        for infusion in (x for x in self.running if x.modelled):
            infusion.rate = system.rate[infusion.compartment]
        self.waiting.sort(key=lambda item: item[0])
        while self.waiting and self.waiting[0][0] <= end + 1e-9:
            time, row = self.waiting.pop(0)
            self.flow(system, time)
            self.enter(system, row)
        self.flow(system, end)

    def flow(self, system, end):
        while self.time < end:
            stop = min([end, *(self.time + x.left / x.rate for x in self.running)])
            inflows = np.zeros(system.size)
            for infusion in self.running:
                inflows[infusion.compartment - 1] += infusion.rate
                infusion.left -= infusion.rate * (stop - self.time)
            self.amounts = system.moved(self.amounts, inflows, stop - self.time)
            self.time, self.running = stop, [x for x in self.running if x.left > 1e-9]

    def enter(self, system, row):
        into = row.CMT or 1
        amount = row.AMT * system.share.get(into, 1)
        if row.RATE == 0:
            self.amounts[into - 1] += amount
        elif row.RATE == -2:
            self.running.append(Infusion(into, amount, amount / system.duration[into], False))
        else:
            rate = system.rate[into] if row.RATE == -1 else row.RATE
            self.running.append(Infusion(into, amount, rate, row.RATE == -1))


def steady(system, row, history):
    """After dosing for so long that the start is forgotten."""
    body = Body(row.TIME - history - row.II, np.zeros(system.size))
    if row.AMT:
        body.plan(system, row, range(-int(history // row.II), 0))
        body.advance(system, row.TIME)
    else:
        inflows = row.RATE * np.eye(system.size)[(row.CMT or 1) - 1]
        body.time, body.amounts = row.TIME, system.moved(body.amounts, inflows, history)
    return body


def amounts(data, system_at, history=200):
    """(records, compartments), where `system_at` gives the system for a record."""
    found, subject, body = [], None, None
    for row in data.itertuples():
        system = system_at(row)
        if subject != row.ID or row.EVID in (3, 4):
            subject, body = row.ID, Body(row.TIME, np.zeros(system.size) + system.initial)
        body.advance(system, row.TIME)
        if row.SS == 2:
            other = steady(system, row, history)
            body.amounts += other.amounts
            body.waiting += other.waiting
            body.running += other.running
        elif row.SS:
            body = steady(system, row, history)
        if row.AMT:
            body.plan(system, row, range(int(row.ADDL) + 1))
            body.advance(system, row.TIME)
        found.append(body.amounts.copy())
    return np.array(found)
