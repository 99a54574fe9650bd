"""Element-wise math."""

from tegula.language._symbolic import marker

abs = marker("abs")
ceil = marker("ceil")
cos = marker("cos")
div_rn = marker("div_rn")
erf = marker("erf")
exp = marker("exp")
exp2 = marker("exp2")
fdiv = marker("fdiv")
floor = marker("floor")
fma = marker("fma")
log = marker("log")
log2 = marker("log2")
rsqrt = marker("rsqrt")
sin = marker("sin")
sqrt = marker("sqrt")
sqrt_rn = marker("sqrt_rn")
umulhi = marker("umulhi")
