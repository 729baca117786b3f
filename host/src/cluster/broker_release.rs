//! Warns of brokers that may break transactions (KAFKA-20734).

use crate::kafka::Admin;

/// Kafka does not tell a client its release. This setting came with the same one as the fault.
const NEW_IN_4_3: &str = "cordoned.log.dirs";

/// A broker that does not answer, or may not be asked, is passed over.
pub fn warn_if_suspect(admin: &Admin) {
    let mut suspects = admin.brokers().unwrap_or_default();
    suspects.retain(|&broker| admin.broker_has_setting(broker, NEW_IN_4_3).unwrap_or(false));
    if !suspects.is_empty() {
        tracing::warn!(
            brokers = ?suspects,
            "these brokers run Apache Kafka 4.3 or later. Releases 4.3.0 to 4.4.0 can double or lose \
             transactional records when a partition has no leader (KAFKA-20734); make sure that yours has the fix"
        );
    }
    tracing::debug!("checked the brokers' release");
}
