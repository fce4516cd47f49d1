//! What a job does.

use rowproof_model::worded;

worded! {
    /// What a job does.
    #[derive(Default)]
    pub enum Action {
        /// Finds the rows that are missing, extra or changed.
        #[default]
        Compare = "compare",
        /// Works out the writes that would mend them.
        Repair = "repair",
        /// The same for whole tables, all or nothing.
        Refresh = "refresh",
        /// Compares, and then keeps the proof current until it is stopped.
        Watch = "watch",
    }
}

impl Action {
    pub(crate) fn can_write(self) -> bool {
        matches!(self, Action::Repair | Action::Refresh)
    }
}
