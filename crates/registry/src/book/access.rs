//! Tokens, which the registry knows only by their hashes.

use fleet_api::{Holder, TokenInfo};

use super::{Book, Change};
use crate::Refusal;

const MAX_TOKENS: usize = 10_000;

impl Book {
    pub(crate) fn holder(&mut self, hash: String) -> Option<Holder> {
        self.tokens.get(&hash).map(|token| token.holder.clone())
    }

    pub(crate) fn add_token(&mut self, (hash, token): (String, TokenInfo)) -> Result<(), Refusal> {
        if self.tokens.len() >= MAX_TOKENS {
            return Err(Refusal::Conflict(format!("there are {MAX_TOKENS} tokens; revoke some")));
        }
        self.record(Change::Token(hash, Some(token)));
        Ok(())
    }

    pub(crate) fn revoke_token(&mut self, id: String) {
        if let Some((hash, _)) = self.tokens.iter().find(|(_, token)| token.id == id) {
            self.record(Change::Token(hash.clone(), None));
        }
    }

    pub(crate) fn tokens(&mut self, (): ()) -> Vec<TokenInfo> {
        let mut tokens: Vec<_> = self.tokens.values().cloned().collect();
        tokens.sort_by_key(|token| token.created_ms);
        tokens
    }
}
