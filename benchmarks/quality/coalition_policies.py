"""The pre-registered comparison that chooses the default policy for joining and leaving.

    python -m benchmarks.quality.coalition_policies

This file was committed before its seeds were first run, and the first run is the one that counts.

Hypothesis  A policy that weighs value, distinctness or free energy leads to better `relation` gaps
            than pruning does.
Control     `prune`.
Arms        `threshold`, `magnitude` and `active_inference`. All other settings are the defaults.
Task        For each seed, one room with machines of 2, 3, 4, 5, 6 and 12 series and six bystanders.
            After 500 calm readings each machine has one fault, of 0.4 times the usual strength.
            The strength was chosen on seeds below 100, by running the control alone, so that it
            leaves room for the bar.
Measure     Faults whose first `relation` gap comes within 20 readings and names the right series,
            over the number of faults plus false `relation` gaps.
Seeds       7000 to 7029, which nothing else uses.
Bar         An arm's median is at least 1.25 times the control's, and it scores strictly higher than
            the control on at least 18 seeds.
Verdict     VALIDATED if an arm meets both conditions, PARTIAL if one meets either, FALSIFIED if
            none does. RUN-INVALID if a run fails, or if the control's median is 0 or above 0.8,
            where the bar would be trivial or out of reach.
Decision    On VALIDATED the default is the passing arm with the highest median. Otherwise it is the
            control.
"""

from statistics import mean, median

from tests.harness.simulations import plants

CONTROL, ARMS = "prune", ("threshold", "magnitude", "active_inference")
SEEDS = range(7000, 7030)
TASK = {"sizes": [2, 3, 4, 5, 6, 12], "bystanders": 6, "calm_readings": 500, "strength": 0.4}
RATIO_MIN, WINS_MIN = 1.25, 18


def measure(policy, seed):
    room = plants.plant(seed, **TASK)
    outcome = plants.judge(room, seed, policy=policy)
    return outcome.named / (len(room.faults) + outcome.false)


def main():
    scores = {policy: [measure(policy, seed) for seed in SEEDS] for policy in (CONTROL, *ARMS)}
    control, met = scores[CONTROL], []
    for policy, own in scores.items():
        wins = sum(mine > theirs for mine, theirs in zip(own, control, strict=True))
        losses = sum(mine < theirs for mine, theirs in zip(own, control, strict=True))
        print(
            f"{policy}: median {median(own):.3f}, mean {mean(own):.3f}, won {wins}, lost {losses}"
        )
        met.append((median(own) >= RATIO_MIN * median(control)) + (wins >= WINS_MIN))
    is_valid = 0 < median(control) <= 1 / RATIO_MIN
    print(("FALSIFIED", "PARTIAL", "VALIDATED")[max(met)] if is_valid else "RUN-INVALID")


if __name__ == "__main__":
    main()
