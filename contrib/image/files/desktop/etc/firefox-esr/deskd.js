// Loopback works although there is no network, a saved state may be months old, and an idle window should be still.
pref("network.manage-offline-status", false);
pref("network.connectivity-service.enabled", false);
pref("browser.disableResetPrompt", true);
pref("browser.aboutwelcome.enabled", false);
pref("browser.sessionstore.resume_from_crash", false);
pref("browser.slowStartup.notificationDisabled", true);
pref("datareporting.policy.dataSubmissionEnabled", false);
pref("general.smoothScroll", false);
pref("ui.caretBlinkTime", 0);
