//! Forwarding, for the types that wrap another.

/// Defines each method as a call of the same method on the value after `to`.
#[macro_export]
macro_rules! pass_on {
    (to $inner:expr; $(fn $name:ident($self:ident: $receiver:ty $(, $argument:ident: $type:ty)*) -> $answer:ty;)*) => {
        $(fn $name($self: $receiver $(, $argument: $type)*) -> $answer {
            $inner.$name($($argument),*)
        })*
    };
}
