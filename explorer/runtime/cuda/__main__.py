"""`python -m explorer.runtime.cuda` names the GPU that would be used, or says why there is none."""

import sys

from explorer.diagnostics import RunError
from explorer.runtime.cuda.driver import device

if __name__ == "__main__":
    try:
        print(device(0).name)
    except RunError as error:
        sys.exit(str(error))
