//! Cuts a list into pages by size, so that no reply takes more than a few MiB to build.

use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

const PAGE_BYTES: usize = 4 << 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// An earlier reply's `next_page`.
    page: Option<String>,
}

impl PageQuery {
    pub fn is_first(&self) -> bool {
        self.page.is_none()
    }

    /// Returns the items of the page, and the key that the next one starts at. Keys must ascend, and need no escape in a
    /// URL. `shown` is what an item's size is judged by.
    pub fn cut<T, S: Serialize>(
        &self,
        items: impl IntoIterator<Item = (String, T)>,
        shown: impl Fn(&T) -> &S,
    ) -> (Vec<T>, Option<String>) {
        let (mut page, mut bytes) = (Vec::new(), 0);
        for (key, item) in items.into_iter().skip_while(|(key, _)| Some(key) < self.page.as_ref()) {
            if bytes > PAGE_BYTES {
                return (page, Some(key));
            }
            bytes += serde_json::to_vec(shown(&item)).map_or(0, |json| json.len());
            page.push(item);
        }
        (page, None)
    }
}
