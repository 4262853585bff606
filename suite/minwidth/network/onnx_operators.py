"""ONNX for those of torch's operations that its own exporter loses, or makes less exact.

They are known by operation and not by activation, so any plugin that calls one gets the same.
Each function takes the arguments of its operation in `torch.ops.aten`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from onnxscript import ir, opset18
from scipy.special import erfcx

#: The annotations of `opset18` are for scripted functions. Ours are traced, and pass other values.
op: Any = opset18

#: α and λ of Klambauer et al. (2017).
_SELU = 1.6732632423543772848170429916717, 1.0507009873554804934193349852946
#: With this many terms, the polynomial behind erf is exact up to rounding in float64.
_ERF_TERMS = 26


def translations(dtype: torch.dtype) -> dict[Any, Callable[..., Any]]:
    aten = torch.ops.aten
    # The exporter has nothing for rrelu, and takes log(sigmoid(z)), which is −inf far to the left.
    table: dict[Any, Callable[..., Any]] = {
        aten.rrelu.default: _rrelu,
        aten.log_sigmoid.default: _log_sigmoid,
    }
    if dtype != torch.float64:
        return table
    # ONNX's own operators hold their constants in float32, and ONNX Runtime lacks most in float64.
    return table | {
        aten.scalar_tensor.default: _scalar,
        aten.leaky_relu.default: _leaky_relu,
        aten.prelu.default: _prelu,
        aten.elu.default: _elu,
        aten.selu.default: _selu,
        aten.celu.default: _celu,
        aten.softplus.default: _softplus,
        aten.sigmoid.default: _sigmoid,
        aten.silu.default: _silu,
        aten.mish.default: _mish,
        aten.hardsigmoid.default: _hardsigmoid,
        aten.hardswish.default: _hardswish,
        aten.erf.default: _erf,
        aten.gelu.default: _gelu,
    }


def _number(value: Any, like: Any) -> Any:
    return op.CastLike(op.Constant(value=ir.tensor(value, dtype=ir.DataType.DOUBLE)), like)


def _times(value: float, z: Any) -> Any:
    return op.Mul(_number(value, z), z)


def _above(z: Any, value: float) -> Any:
    return op.Greater(z, _number(value, z))


def _scalar(s: float, dtype: int = ir.DataType.FLOAT, **_: Any) -> Any:
    exact = ir.tensor(s, dtype=ir.DataType.DOUBLE) if isinstance(s, float) else None
    return op.Cast(s if exact is None else op.Constant(value=exact), to=dtype)


def _prelu(z: Any, weight: Any) -> Any:
    return op.Where(_above(z, 0.0), z, op.Mul(z, weight))


def _leaky_relu(z: Any, negative_slope: float = 0.01) -> Any:
    return _prelu(z, _number(negative_slope, z))


def _rrelu(z: Any, lower: float = 1 / 8, upper: float = 1 / 3, *_: Any, **__: Any) -> Any:
    """In eval mode, its slope is the middle of its range."""
    return _leaky_relu(z, (lower + upper) / 2)


def _elu(z: Any, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> Any:
    left = _times(alpha, op.Sub(op.Exp(_times(input_scale, z)), _number(1.0, z)))
    return _times(scale, op.Where(_above(z, 0.0), z, left))


def _selu(z: Any) -> Any:
    return _elu(z, *_SELU)


def _celu(z: Any, alpha: float = 1.0) -> Any:
    return _elu(z, alpha, 1.0, 1 / alpha)


def _rounded_corner(z: Any) -> Any:
    """log(1 + e^z), with no exponent above 0."""
    return op.Add(op.Relu(z), op.Log(op.Add(_number(1.0, z), op.Exp(op.Neg(op.Abs(z))))))


def _log_sigmoid(z: Any) -> Any:
    return op.Neg(_rounded_corner(op.Neg(z)))


def _softplus(z: Any, beta: float = 1.0, threshold: float = 20.0) -> Any:
    scaled = _times(beta, z)
    return op.Where(_above(scaled, threshold), z, _times(1 / beta, _rounded_corner(scaled)))


def _sigmoid(z: Any) -> Any:
    """ONNX Runtime, at least up to 1.30, fuses z·Sigmoid(z) into an operation of float32 only."""
    return op.Div(_number(1.0, z), op.Add(_number(1.0, z), op.Exp(op.Neg(z))))


def _silu(z: Any) -> Any:
    return op.Mul(z, _sigmoid(z))


def _mish(z: Any) -> Any:
    return op.Mul(z, op.Tanh(_rounded_corner(z)))


def _hardsigmoid(z: Any) -> Any:
    clipped = op.Clip(op.Add(z, _number(3.0, z)), _number(0.0, z), _number(6.0, z))
    return op.Div(clipped, _number(6.0, z))


def _hardswish(z: Any) -> Any:
    return op.Mul(z, _hardsigmoid(z))


def _erf(z: Any) -> Any:
    """ONNX Runtime has no erf in float64. But for z ≥ 0, erf(z) = 1 − e^(−z²)·erfcx(z), and erfcx
    is nearly a polynomial in u = (z − 3)/(z + 3), which lies in [−1, 1]."""
    series = np.polynomial.Chebyshev.interpolate(
        lambda u: erfcx(3 * (1 + u) / (1 - u)), _ERF_TERMS - 1
    )
    coefficients = series.convert(kind=np.polynomial.Polynomial).coef
    u = op.Sub(_number(1.0, z), op.Div(_number(6.0, z), op.Add(op.Abs(z), _number(3.0, z))))
    powers = op.Pow(op.Unsqueeze(u, [-1]), _number(np.arange(float(_ERF_TERMS)), z))
    rest = op.Mul(op.Exp(op.Neg(op.Mul(z, z))), op.MatMul(powers, _number(coefficients, z)))
    return op.Mul(op.Sign(z), op.Sub(_number(1.0, z), rest))


def _gelu(z: Any, approximate: str = "none") -> Any:
    if approximate == "tanh":
        cubic = op.Add(z, _times(0.044715, op.Mul(z, op.Mul(z, z))))
        gate = op.Tanh(_times((2 / torch.pi) ** 0.5, cubic))
    else:
        gate = _erf(_times(0.5**0.5, z))
    return op.Mul(_times(0.5, z), op.Add(_number(1.0, z), gate))
