//! Problem strings: an operation's name, then `key=value` fields in any order.

mod parse;
mod print;
