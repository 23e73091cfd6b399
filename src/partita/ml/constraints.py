"""The values that many estimators' parameters may take, in the form of `_parameter_constraints`."""

from numbers import Integral, Real

from sklearn.utils._param_validation import Interval, StrOptions

FLAG = ["boolean"]
FINITE = [Interval(Real, None, None, closed="neither")]
NOT_NEGATIVE = [Interval(Real, 0, None, closed="left")]
POSITIVE = [Interval(Real, 0, None, closed="neither")]
SHARE = [Interval(Real, 0, 1, closed="both")]
WHOLE = [Interval(Integral, 0, None, closed="left")]
COUNT = [Interval(Integral, 1, None, closed="left")]
CLASS_WEIGHT = [dict, StrOptions({"balanced"}), None]
