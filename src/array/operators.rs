//! Rust's operators on arrays, expressions and scalars.

use std::ops;

use half::f16;
use ndfuse_core::Op;
use num_complex::Complex;

use super::operand::{IntoValue, Operand, apply};
use super::{Array, Expr, Traced};
use crate::element::{Bits, Element, Inexact, Integer, Numeric, Real, Sealed};
use crate::error::{Result, record};

impl<T: Element> Array<T> {
    /// `self = op(self, other)`. With nobody to return an error to, it leaves the error in the array.
    #[track_caller]
    fn update(&self, op: Op, other: impl Operand<T>) {
        if let Err(error) = self.try_update(op, other) {
            _ = record(self.view.runtime(), |on| on.poison(&self.view, error.deferred()));
        }
    }

    #[track_caller]
    fn try_update(&self, op: Op, other: impl Operand<T>) -> Result<()> {
        let (view, other) = (&self.view, other.into_value()?);
        record(view.runtime(), |on| on.map_into(op, &[view.into(), other.input()], None, view))
    }
}

macro_rules! unary {
    ($trait:ident $method:ident $op:ident $family:ident) => {
        unary!(@on $trait $method $op $family: Array<T>, &Array<T>, Expr<T>);

        impl<T: $family> ops::$trait for Traced<'_, T> {
            type Output = Self;

            #[track_caller]
            fn $method(self) -> Self {
                self.derive(self.expr().$method())
            }
        }
    };
    (@on $trait:ident $method:ident $op:ident $family:ident: $($operand:ty),*) => {$(
        impl<T: $family> ops::$trait for $operand {
            type Output = Expr<T>;

            #[track_caller]
            fn $method(self) -> Expr<T> {
                Expr::new(apply(Op::$op, T::DTYPE, [self.into_value()]))
            }
        }
    )*};
}

macro_rules! binary {
    ($($trait:ident $method:ident $assigning_trait:ident $assign:ident $op:ident $family:ident,)*) => {$(
        binary!(@array_left $trait $method $op $family: Array<T>, &Array<T>, Expr<T>);
        binary!(@members $family $trait $method $op);

        impl<T: $family, Other: Operand<T>> ops::$assigning_trait<Other> for Array<T> {
            #[track_caller]
            fn $assign(&mut self, other: Other) {
                self.update(Op::$op, other);
            }
        }

        impl<T: $family, Other: Operand<T>> ops::$trait<Other> for Traced<'_, T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Other) -> Self {
                self.derive(self.expr().$method(other))
            }
        }

        impl<T: $family, Other: Operand<T>> ops::$assigning_trait<Other> for Traced<'_, T> {
            #[track_caller]
            fn $assign(&mut self, other: Other) {
                *self = ops::$trait::$method(*self, other);
            }
        }
    )*};
    (@array_left $trait:ident $method:ident $op:ident $family:ident: $($left:ty),*) => {$(
        impl<T: $family, Other: Operand<T>> ops::$trait<Other> for $left {
            type Output = Expr<T>;

            #[track_caller]
            fn $method(self, other: Other) -> Expr<T> {
                Expr::new(apply(Op::$op, T::DTYPE, [self.into_value(), other.into_value()]))
            }
        }
    )*};
    // The orphan rule allows a scalar on the left only one type at a time.
    (@members Integer $($operator:ident)*) => { binary!(@scalars $($operator)*: u8, u16, u32, u64, i8, i16, i32, i64); };
    (@members Bits $($operator:ident)*) => {
        binary!(@members Integer $($operator)*);
        binary!(@scalars $($operator)*: bool);
    };
    (@members Real $($operator:ident)*) => {
        binary!(@members Integer $($operator)*);
        binary!(@scalars $($operator)*: f16, f32, f64);
    };
    (@members Inexact $($operator:ident)*) => {
        binary!(@scalars $($operator)*: f16, f32, f64, Complex<f32>, Complex<f64>);
    };
    (@members Numeric $($operator:ident)*) => {
        binary!(@members Integer $($operator)*);
        binary!(@members Inexact $($operator)*);
    };
    (@scalars $trait:ident $method:ident $op:ident: $($scalar:ty),*) => {$(
        binary!(@scalar_left $trait $method $op $scalar: Array<$scalar>, &Array<$scalar>, Expr<$scalar>);

        #[doc(hidden)]
        impl<'t> ops::$trait<Traced<'t, $scalar>> for $scalar {
            type Output = Traced<'t, $scalar>;

            #[inline]
            #[track_caller]
            fn $method(self, other: Traced<'t, $scalar>) -> Traced<'t, $scalar> {
                other.derive(ops::$trait::$method(self, other.expr()))
            }
        }
    )*};
    (@scalar_left $trait:ident $method:ident $op:ident $scalar:ty: $($right:ty),*) => {$(
        #[doc(hidden)]
        impl ops::$trait<$right> for $scalar {
            type Output = Expr<$scalar>;

            #[inline]
            #[track_caller]
            fn $method(self, other: $right) -> Expr<$scalar> {
                Expr::new(apply(Op::$op, <$scalar>::DTYPE, [self.into_value(), other.into_value()]))
            }
        }
    )*};
}

unary!(Neg neg Negative Numeric);
unary!(Not not Invert Bits);

// Integers have no `/`, because Rust and NumPy disagree on what it means.
binary! {
    Add add AddAssign add_assign Add Numeric,
    Sub sub SubAssign sub_assign Subtract Numeric,
    Mul mul MulAssign mul_assign Multiply Numeric,
    Div div DivAssign div_assign Divide Inexact,
    Rem rem RemAssign rem_assign Fmod Real,
    BitAnd bitand BitAndAssign bitand_assign BitwiseAnd Bits,
    BitOr bitor BitOrAssign bitor_assign BitwiseOr Bits,
    BitXor bitxor BitXorAssign bitxor_assign BitwiseXor Bits,
    Shl shl ShlAssign shl_assign LeftShift Integer,
    Shr shr ShrAssign shr_assign RightShift Integer,
}
