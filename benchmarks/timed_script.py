"""The `partita` command, which then prints how long the script ran and how much of that was reading.

The time starts before the script is parsed, so it includes translating it and compiling kernels.
"""

import sys
import time

from partita import cli

cli._load_for_good()
BUILTINS = sys.modules["partita.language.builtins"].BUILTINS
reading = 0.0


def timed_read(*arguments, **options):
    global reading
    started = time.perf_counter()
    try:
        return read(*arguments, **options)
    finally:
        reading += time.perf_counter() - started


(declared,) = BUILTINS["read"]
declared.signature  # noqa: B018  (read from the original, and cached)
read, declared.function = declared.function, timed_read
timed_read.__annotations__ = read.__annotations__
started = time.perf_counter()
status = cli.main()
print(f"Total execution time: {time.perf_counter() - started} sec.\nCache times (ACQr): {reading}/")
sys.exit(status)
