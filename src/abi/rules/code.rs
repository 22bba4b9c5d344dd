//! `rewritten-macro`: code in another form, whose old form still does what it did.

/// Whether the new tokens compute with the old ones' values, fields and operators, in their order,
/// and beyond those only use a parameter again or pass a further argument. What else the old code
/// does is to call functions, which are compared on their own.
pub fn keeps_its_values(old: &[&str], new: &[&str]) -> bool {
    let mut needed = values(old).map(|it| &old[it]).peekable();
    let is_explained = values(new).all(|index| {
        needed.next_if_eq(&&new[index]).is_some()
            || new[index].starts_with(['$', '"'])
            || index > 0
                && (new[index - 1] == ","
                    || new[index - 1] == "{" && ["0", "0.0"].contains(&new[index]))
    });
    is_explained && needed.next().is_none()
}

/// The indices of numbers, strings, numbered parameters, fields, and operators.
fn values(tokens: &[&str]) -> impl Iterator<Item = usize> {
    (0..tokens.len()).filter(|index| {
        let is_field = *index > 0 && matches!(tokens[index - 1], "." | "->");
        is_field
            || tokens[*index].starts_with(|c: char| c.is_ascii_digit() || "\"$+-/%|^<>".contains(c))
    })
}
