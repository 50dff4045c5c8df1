//! The HTTP client. It follows redirects, and uses the environment's proxy and the platform's certificates.

use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

/// What people type into an address, and browsers escape for them.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}');

/// Returns an address as it is sent, or why the text is none.
pub fn address(text: &str) -> Result<String, String> {
    let escaped = utf8_percent_encode(text.trim(), ESCAPED).to_string();
    let is_web = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some();
    let is_valid = escaped.parse().is_ok_and(is_web);
    is_valid.then_some(escaped).ok_or_else(|| format!("{text:?} is no http:// or https:// address"))
}

/// Returns a client for one download. An address that is secure is never redirected to one that is not.
pub fn agent(url: &str, timeout: Duration) -> Agent {
    let secure = url.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"));
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it runs on every CPU")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .https_only(secure)
        .http_status_as_error(false)
        .user_agent(concat!("halogrid/", env!("CARGO_PKG_VERSION")))
        .accept_encoding("identity")
        .max_idle_connections(0)
        .timeout_resolve(Some(timeout))
        .timeout_connect(Some(timeout))
        .timeout_per_write(Some(timeout))
        .timeout_per_read(Some(timeout));
    config.build().into()
}
