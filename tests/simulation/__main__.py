"""The long run: `make simulate`."""

import argparse
import math
import os
import time
from collections import Counter
from itertools import count

import django
from django.test.utils import setup_databases, teardown_databases


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0, help="the first episode's; each next one adds 1")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop early after this long")
    options = parser.parse_args()

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.settings"
    django.setup()
    from tests.simulation.episodes import Episode

    databases = setup_databases(verbosity=0, interactive=False, serialized_aliases=())
    reached, started = Counter(), time.monotonic()
    try:
        for seed in count(options.seed):
            reached += Episode(seed).play()
            if reached["steps"] >= options.steps or time.monotonic() - started > options.seconds:
                break
        for case, times in sorted(reached.items()):
            print(f"{times:>9,} {case}")
    finally:
        seconds = time.monotonic() - started
        print(f"{reached['steps']:,} steps from seed {options.seed} agreed, in {seconds:.0f} s.")
        teardown_databases(databases, verbosity=0)


if __name__ == "__main__":
    main()
