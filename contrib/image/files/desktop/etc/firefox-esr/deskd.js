// The network may come and go, a saved state may be months old, and an idle window should be still.
pref("network.manage-offline-status", false);
pref("network.connectivity-service.enabled", false);
pref("browser.disableResetPrompt", true);
pref("browser.aboutwelcome.enabled", false);
pref("browser.sessionstore.resume_from_crash", false);
pref("browser.slowStartup.notificationDisabled", true);
pref("datareporting.policy.dataSubmissionEnabled", false);
pref("general.smoothScroll", false);
pref("ui.caretBlinkTime", 0);

// Firefox asks for nothing by itself, or its requests would fill the list of refused connections.
pref("app.normandy.enabled", false);
pref("browser.region.network.url", "");
pref("browser.region.update.enabled", false);
pref("browser.safebrowsing.blockedURIs.enabled", false);
pref("browser.safebrowsing.downloads.enabled", false);
pref("browser.safebrowsing.malware.enabled", false);
pref("browser.safebrowsing.phishing.enabled", false);
pref("browser.search.update", false);
pref("browser.topsites.contile.enabled", false);
pref("dom.push.connection.enabled", false);
pref("extensions.getAddons.cache.enabled", false);
pref("media.gmp-manager.updateEnabled", false);
pref("media.gmp-manager.url", "");
pref("media.gmp-manager.allowLocalSources", false);
pref("network.dns.native_https_query", false);
pref("security.OCSP.enabled", 0);
pref("security.certerrors.mitm.priming.enabled", false);
// The policy against remote settings does not cover their attachments.
pref("network.dns.localDomains", "firefox.settings.services.mozilla.com");
