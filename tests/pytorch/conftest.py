"""The tests in aliased/ need `import triton` to give Tegula. test_aliased.py runs them so, and so does

scripts/python -m tegula run -m pytest tests/pytorch/aliased
"""

import os

collect_ignore = [] if os.path.join("tegula", "compat", "alias") in os.environ.get("PYTHONPATH", "") else ["aliased"]
