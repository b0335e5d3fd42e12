//! Programs that would be unsound, and so must not compile.
//!
//! Stable rustdoc does not check the error code of a `compile_fail` test, so any typo would pass.
//! Each rule is therefore one program with a hole, which is compiled twice: it must run with the
//! first filling, and fail to compile with the second.

macro_rules! rules {
    ($($rule:ident: $before:literal [$good:literal | $bad:literal] $after:literal;)*) => {$(
        #[doc = rules!(@test "", $before, $good, $after)]
        #[doc = rules!(@test "compile_fail", $before, $bad, $after)]
        mod $rule {}
    )*};
    (@test $kind:literal, $($code:literal),*) => {
        concat!(
            "```", $kind, "\n",
            "use forkweave::*;\n",
            "use std::{cell::Cell, rc::Rc, sync::Arc};\n",
            "struct Echo<T>(T);\n",
            "impl<T: Send> RecursiveTask for Echo<T> {\n",
            "    type Output = T;\n",
            "    fn compute(self) -> T { self.0 }\n",
            "}\n",
            "let pool = ForkJoinPool::new(1).unwrap();\n",
            $($code,)* "\n```",
        )
    };
}

// What crosses to another thread must be `Send`.
rules! {
    first_half_is_send: "let x = " ["Arc" | "Rc"] "::new(1); join(|| drop(x), || ());";
    second_half_is_send: "let x = " ["Arc" | "Rc"] "::new(1); join(|| (), || drop(x));";
    second_result_is_send: "join(|| (), || " ["Arc" | "Rc"] "::new(1));";
    pool_half_is_send: "let x = " ["Arc" | "Rc"] "::new(1); pool.join(|| (), || drop(x));";
    installed_closure_is_send: "let x = " ["Arc" | "Rc"] "::new(1); pool.install(|| drop(x));";
    installed_result_is_send: "pool.install(|| " ["Arc" | "Rc"] "::new(1));";
    scope_job_is_send: "let x = " ["Arc" | "Rc"] "::new(1); scope(|s| s.spawn(|_| drop(x)));";
    spawned_closure_is_send: "let x = " ["Arc" | "Rc"] "::new(1); spawn(|| drop(x));";
    spawned_result_is_send: "spawn(|| " ["Arc" | "Rc"] "::new(1));";
    try_join_error_is_send: "_ = try_join(|| Ok(()), || Err::<(), _>(" ["Arc" | "Rc"] "::new(1)));";
    try_scope_error_is_send:
        "_ = try_scope(|s| Ok(s.spawn(|_| Err(" ["Arc" | "Rc"] "::new(1)))));";
    recursive_task_is_send:
        "struct T(" ["Arc" | "Rc"] "<u8>);
         impl RecursiveTask for T { type Output = (); fn compute(self) {} }";
    recursive_output_is_send:
        "struct T; impl RecursiveTask for T { type Output = Option<" ["Arc" | "Rc"] "<u8>>;
         fn compute(self) -> Self::Output { None } }";
}

// Parallel work cannot share what is not `Sync`, or alias a mutable borrow.
rules! {
    halves_share_no_cell:
        "let x = " ["std::sync::OnceLock::new()" | "Cell::new(0)"] ";
         join(|| _ = x.set(1), || _ = x.set(2));";
    halves_share_no_mutable_borrow:
        "let (mut x, mut y) = (0, 0); join(|| x += 1, || " ["y" | "x"] " += 1);";
    scope_jobs_share_no_mutable_borrow:
        "let (mut x, mut y) = (0, 0);
         scope(|s| { s.spawn(|_| x += 1); s.spawn(|_| " ["y" | "x"] " += 1); });";
    scope_body_leaves_a_jobs_borrow_alone:
        "let (mut x, mut y) = (0, 0); scope(|s| { s.spawn(|_| x += 1); " ["y" | "x"] " += 1; });";
}

// Work cannot outlive what it borrows.
rules! {
    spawn_borrows_nothing: "let x = 1; spawn(" ["move" | ""] " || x + 1);";
    pool_spawn_borrows_nothing: "let x = 1; pool.spawn(" ["move" | ""] " || x + 1);";
    try_spawn_borrows_nothing: "let x = 1; _ = pool.try_spawn(" ["move" | ""] " || x + 1);";
    urgent_job_borrows_nothing: "let x = 1; pool.spawn_urgent(" ["move" | ""] " || x + 1);";
    unscoped_fork_borrows_nothing: "let x = 1; Echo(" ["x" | "&x"] ").fork().join();";
    scope_job_borrows_nothing_from_the_body:
        "scope(|s| { let x = 1; s.spawn(" ["move" | ""] " |_| _ = x + 1); });";
    scope_job_borrows_nothing_from_its_parent:
        "scope(|s| s.spawn(|s| { let x = 1; s.spawn(" ["move" | ""] " |_| _ = x + 1); }));";
    try_scope_job_borrows_nothing_from_the_body:
        "_ = try_scope(|s| { let x = 1; Ok(s.spawn(" ["move" | ""] " |_| Err(x + 1))) });";
    scoped_fork_borrows_nothing_from_the_body:
        "scope(|s| { let x = 1; s.fork(Echo(" ["x" | "&x"] ")).join(); });";
    scope_cannot_escape:
        "let mut kept = None; scope(|s| kept = Some(" ["1" | "s"] ")); drop(kept);";
    scope_lifetime_cannot_shrink:
        "fn shrink<'s, 'short, 'long: 'short>(s: &'s Scope<'long>) -> &'s Scope<"
        ["'long" | "'short"] "> { s }";
    scoped_fork_cannot_escape: "scope(|s| s.fork(Echo(1))" [".join()" | ""] ");";
}
