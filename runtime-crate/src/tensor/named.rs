/// Declares an enum whose variants have a name, for problem strings, and a number, for the C ABI.
macro_rules! named_enum {
    (
        $(#[$meta:meta])*
        $what:literal $enum:ident {
            $($(#[$variant_meta:meta])* $variant:ident = $code:literal $name:literal,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $enum {
            $($(#[$variant_meta])* $variant = $code,)+
        }

        impl $enum {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name used in problem strings and messages.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl std::fmt::Display for $enum {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl std::str::FromStr for $enum {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                let found = Self::ALL.iter().find(|v| v.name().eq_ignore_ascii_case(text));
                found.copied().ok_or_else(|| {
                    let known = [$($name),+].join(", ");
                    $crate::Error::invalid(format!("unknown {} `{text}`; use one of {known}", $what))
                })
            }
        }

        impl TryFrom<i32> for $enum {
            type Error = $crate::Error;

            fn try_from(code: i32) -> $crate::Result<Self> {
                let found = Self::ALL.iter().find(|&&v| v as i32 == code);
                found.copied().ok_or_else(|| $crate::Error::invalid(format!("unknown {} {code}", $what)))
            }
        }
    };
}

pub(crate) use named_enum;
