# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: unavailable once every node says so, and not for one that is cut off
    interval: 1m
    input_series:
      - {series: 'heliograph_health{site="east",instance="n0",health="unavailable"}', values: 1x10}
      - {series: 'heliograph_health{site="east",instance="n1",health="unavailable"}', values: 0x4 1 1 0x3}
      - {series: 'heliograph_health{site="west",instance="w0",health="unavailable"}', values: 0x10}
    alert_rule_test:
      - {alertname: HeliographUnavailable, eval_time: 4m}
      - {alertname: HeliographUnavailable, eval_time: 5m}
      - alertname: HeliographUnavailable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {site: east, severity: critical}
            exp_annotations: {summary: No write can be acknowledged. "heliograph status" says whom the site waits for.}
      - {alertname: HeliographUnavailable, eval_time: 7m}

  - name: exposed and degraded fire once for a site, and not for a quick restart
    interval: 1m
    input_series:
      - {series: 'heliograph_health{site="east",instance="n0",health="exposed"}', values: 0 1 0 1 1 0x20}
      - {series: 'heliograph_health{site="east",instance="n2",health="exposed"}', values: 0 1 0 1 1 0x20}
      - {series: 'heliograph_health{site="east",instance="n0",health="degraded"}', values: 0x4 1x20}
    alert_rule_test:
      - {alertname: HeliographExposed, eval_time: 1m}
      - alertname: HeliographExposed
        eval_time: 4m
        exp_alerts:
          - exp_labels: {site: east, severity: critical}
            exp_annotations: {summary: Writes are short of copies. Bring the missing mirror back.}
      - {alertname: HeliographExposed, eval_time: 5m}
      - {alertname: HeliographDegraded, eval_time: 19m}
      - alertname: HeliographDegraded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {site: east, severity: warning}
            exp_annotations: {summary: One more failure could stop the site.}

  - name: a site that is wholly down
    interval: 1m
    input_series:
      - {series: 'up{job="heliograph",site="east",instance="n0"}', values: 0x5}
      - {series: 'up{job="heliograph",site="east",instance="n1"}', values: 1x2 0x2}
      - {series: 'up{job="other",instance="x"}', values: 0x5}
    alert_rule_test:
      - {alertname: HeliographSiteDown, eval_time: 2m}
      - alertname: HeliographSiteDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: heliograph, site: east, severity: critical}
            exp_annotations: {summary: No node of the site can be scraped.}

  - name: a lag that swings between warning and critical, then stays critical; and a slow member
    interval: 1m
    input_series:
      - {series: 'heliograph_member_alert{instance="n0",member="n1",alert="warning"}', values: 1 0 1 0 1 0 0 0}
      - {series: 'heliograph_member_alert{instance="n0",member="n1",alert="critical"}', values: 0 1 0 1 0 1 1 1}
      - {series: 'heliograph_member_alert{instance="n0",member="n2",alert="slow"}', values: 1x7}
      - {series: 'heliograph_member_alert{instance="n0",member="n3",alert="none"}', values: 1x7}
    alert_rule_test:
      - {alertname: HeliographLagWarning, eval_time: 4m}
      - alertname: HeliographLagWarning
        eval_time: 5m
        exp_alerts:
          - exp_labels: {member: n1, severity: warning}
            exp_annotations: {summary: n1 lacks more than 100 writes.}
      - {alertname: HeliographLagCritical, eval_time: 6m}
      - alertname: HeliographLagCritical
        eval_time: 7m
        exp_alerts:
          - exp_labels: {member: n1, severity: critical}
            exp_annotations: {summary: 'n1 lacks more than 1,000 writes.'}
      - {alertname: HeliographLagSlow, eval_time: 4m}
      - alertname: HeliographLagSlow
        eval_time: 5m
        exp_alerts:
          - exp_labels: {member: n2, severity: warning}
            exp_annotations: {summary: n2 is more than a second behind.}

  - name: a link that stays blocked through a failover, and one that is down
    interval: 1m
    input_series:
      - {series: 'heliograph_link_state{instance="n0",peer="west",tree="hits",state="blocked"}', values: 1 1 stale}
      - {series: 'heliograph_link_state{instance="n1",peer="west",tree="hits",state="blocked"}', values: _ _ 1 0}
      - {series: 'heliograph_link_state{instance="n0",peer="west",tree="users",state="blocked"}', values: 0x3}
      - {series: 'heliograph_link_state{instance="n0",peer="north",tree="hits",state="connecting"}', values: 1x10}
      - {series: 'heliograph_link_state{instance="n0",peer="north",tree="users",state="connecting"}', values: 1x10}
    alert_rule_test:
      - {alertname: HeliographLinkBlocked, eval_time: 1m}
      - alertname: HeliographLinkBlocked
        eval_time: 2m
        exp_alerts:
          - exp_labels: {peer: west, tree: hits, severity: critical}
            exp_annotations: {summary: hits is not shipped to west. "heliograph status" says why.}
      - {alertname: HeliographLinkBlocked, eval_time: 3m}
      - {alertname: HeliographLinkDown, eval_time: 9m}
      - alertname: HeliographLinkDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {peer: north, severity: warning}
            exp_annotations: {summary: north cannot be reached.}

  - name: a disk that fills, beside one that is low but steady
    interval: 2m
    input_series:
      - {series: 'heliograph_disk_free_bytes{instance="n0"}', values: 6500-20x320}
      - {series: 'heliograph_disk_reserve_bytes{instance="n0"}', values: 500x320}
      - {series: 'heliograph_disk_free_bytes{instance="n1"}', values: 600x320}
      - {series: 'heliograph_disk_reserve_bytes{instance="n1"}', values: 500x320}
    alert_rule_test:
      - {alertname: HeliographDiskFilling, eval_time: 3h}
      - alertname: HeliographDiskFilling
        eval_time: 5h
        exp_alerts:
          - exp_labels: {instance: n0, severity: warning}
            exp_annotations: {summary: At this rate n0 is down to its disk reserve within six hours.}
      - {alertname: HeliographDiskFull, eval_time: 10h}
      - alertname: HeliographDiskFull
        eval_time: 10h4m
        exp_alerts:
          - exp_labels: {instance: n0, severity: critical}
            exp_annotations: {summary: 'n0 is below its disk reserve. If it votes and holds data, only deletes are taken.'}

  - name: a backup that grows old, a site that has none, and one with an archive
    interval: 4m
    input_series:
      - {series: 'heliograph_role{site="old",role="primary"}', values: 1x420}
      - {series: 'heliograph_last_backup_timestamp_seconds{site="old"}', values: 0x420}
      - {series: 'heliograph_role{site="none",role="primary"}', values: 1x20}
      - {series: 'heliograph_role{site="archived",role="primary"}', values: 1x420}
      - {series: 'heliograph_last_backup_timestamp_seconds{site="archived"}', values: 0+240x420}
    alert_rule_test:
      - alertname: HeliographBackupOld
        eval_time: 1h
        exp_alerts:
          - exp_labels: {site: none, severity: warning}
            exp_annotations: {summary: 'The site has had no backup for over a day, and no archive is keeping up.'}
      - {alertname: HeliographBackupOld, eval_time: 26h}
      - alertname: HeliographBackupOld
        eval_time: 27h
        exp_alerts:
          - exp_labels: {site: old, severity: warning}
            exp_annotations: {summary: 'The site has had no backup for over a day, and no archive is keeping up.'}

  - name: damage that is mended at once, damage that stays, and copies that differ
    interval: 1m
    input_series:
      - {series: 'heliograph_copies_damaged{site="east",instance="n0"}', values: 1 0 1x10}
      - {series: 'heliograph_copies_differ{site="east",instance="n0"}', values: 0 1}
    alert_rule_test:
      - {alertname: HeliographCopyDamaged, eval_time: 11m}
      - alertname: HeliographCopyDamaged
        eval_time: 12m
        exp_alerts:
          - exp_labels: {site: east, severity: warning}
            exp_annotations: {summary: 'A copy is damaged, and has not been seeded again. "heliograph status" says which.'}
      - {alertname: HeliographCopiesDiffer, eval_time: 0m}
      - alertname: HeliographCopiesDiffer
        eval_time: 1m
        exp_alerts:
          - exp_labels: {site: east, severity: critical}
            exp_annotations: {summary: 'The copies differ, with no damage to explain it. "heliograph status" names the trees.'}

  - name: one site's targets vanish, and another's stay
    interval: 1m
    input_series:
      - {series: 'up{job="heliograph",site="east",instance="n0"}', values: 1 1 stale}
      - {series: 'up{job="heliograph",site="west",instance="n0"}', values: 1 1 stale}
      - {series: 'up{job="heliograph",site="west",instance="n1"}', values: 0x10}
    alert_rule_test:
      - {alertname: HeliographTargetsGone, eval_time: 6m}
      - alertname: HeliographTargetsGone
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: heliograph, site: east, severity: critical}
            exp_annotations: {summary: 'Prometheus has no node of the site to scrape. Check its discovery, and that the nodes exist.'}

  - name: no target at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    alert_rule_test:
      - alertname: HeliographTargetsGone
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 'Prometheus has no node of the site to scrape. Check its discovery, and that the nodes exist.'}

  - name: a linked site that falls behind through a failover, and a warning that lasts
    interval: 1m
    input_series:
      - {series: 'heliograph_linked_site_lag_seconds{instance="n0",peer="west"}', values: 0+60x3 stale}
      - {series: 'heliograph_linked_site_lag_seconds{instance="n1",peer="west"}', values: _x4 240+60x3}
      - {series: 'heliograph_warnings{instance="n0"}', values: 1x15}
      - {series: 'heliograph_warnings{instance="n1"}', values: 1 0x14}
    alert_rule_test:
      - {alertname: HeliographLinkBehind, eval_time: 6m}
      - alertname: HeliographLinkBehind
        eval_time: 7m
        exp_alerts:
          - exp_labels: {peer: west, severity: warning}
            exp_annotations: {summary: 'Writes have waited over a minute for west. "heliograph status" says why.'}
      - alertname: HeliographWarning
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: n0, severity: warning}
            exp_annotations: {summary: 'n0 has a warning, such as a token file that failed to reload. Its status says what to do.'}
