//! Declaring codes in Rust.

/// Declares a protocol's codes: a constant for each, and a function that returns their
/// [`CodeRegistry`](crate::CodeRegistry).
///
/// A line has the kind, the name, the number, the [`Advice`](crate::Advice) and the meaning. A `reset`
/// or `wide` code may end with `for` and the protocols to which it is scoped, each an `AsRef<str>`. The
/// constants are as visible as the function.
///
/// ```
/// closecode::codes! {
///     /// The codes of the chain's protocols.
///     pub fn chain_codes();
///     close WRONG_FORK = 0x1_0001, DoNotRetry, "the peer follows another chain";
///     reset BAD_REQUEST = 128, DoNotRetry, "the request does not decode";
///     reset NO_SUCH_BLOCK = 130, NoneGiven, "the node lacks the block", for "/blocks/1", "/blocks/2";
///     wide PRUNED = 0x2_0000, DoNotRetry, "the node has discarded that state";
/// }
///
/// let codes = chain_codes()?;
/// assert_eq!(codes.parse_close("wrong-fork"), Ok(WRONG_FORK));
/// assert!(codes.get(NO_SUCH_BLOCK, Some("/blocks/2")).is_some());
/// assert!(codes.get(NO_SUCH_BLOCK, Some("/gossip/1")).is_none());
/// # Ok::<(), closecode::RegistryError>(())
/// ```
///
/// The function fails as [`CodeRegistry::new`](crate::CodeRegistry::new) does. A number that its kind
/// cannot hold does not compile:
///
/// ```compile_fail,E0080
/// closecode::codes! {
///     fn codes();
///     wide TOO_LOW = 200, NoneGiven, "wide codes start at 0x10100";
/// }
/// ```
#[macro_export]
macro_rules! codes {
    (
        $(#[$attribute:meta])*
        $visibility:vis fn $registry:ident();
        $(
            $kind:ident $name:ident = $value:expr, $advice:ident, $meaning:literal
            $(, for $($protocol:expr),+)?;
        )*
    ) => {
        $($crate::codes!(@$kind #[doc = $meaning] $visibility $name = $value);)*

        $(#[$attribute])*
        $visibility fn $registry()
        -> ::core::result::Result<$crate::CodeRegistry, $crate::RegistryError> {
            $crate::CodeRegistry::new([$(
                $crate::Definition::new($name, ::core::stringify!($name))
                    .with_advice($crate::Advice::$advice)
                    .with_meaning($meaning)
                    $($(.with_protocol($protocol))+)?
                    .with_source(::core::concat!(
                        ::core::module_path!(), "::", ::core::stringify!($registry)
                    ))
            ),*])
        }
    };
    (@close #[$doc:meta] $visibility:vis $name:ident = $value:expr) => {
        #[$doc]
        $visibility const $name: $crate::CloseCode = $crate::CloseCode::new($value);
    };
    (@reset #[$doc:meta] $visibility:vis $name:ident = $value:expr) => {
        #[$doc]
        $visibility const $name: $crate::ResetCode = $crate::ResetCode::new($value);
    };
    (@wide #[$doc:meta] $visibility:vis $name:ident = $value:expr) => {
        #[$doc]
        $visibility const $name: $crate::WideCode = $crate::WideCode::new($value)
            .expect(::core::concat!(::core::stringify!($name), " is below 0x10100, the first wide code"));
    };
}
