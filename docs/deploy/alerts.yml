# Prometheus alert rules for Heliograph. See ../monitoring.md.
#
# Every node reports on its whole site, so a site's alerts are merged by job and site.
# Give each site a job of its own, or its targets a site label.
groups:
  - name: heliograph
    rules:
      # min, because one node that is cut off reads unavailable while the others serve.
      - alert: HeliographUnavailable
        expr: min by (job, site) (heliograph_health{health="unavailable"}) == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No write can be acknowledged. "heliograph status" says whom the site waits for.

      - alert: HeliographExposed
        expr: max by (job, site) (heliograph_health{health="exposed"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Writes are short of copies. Bring the missing mirror back.

      - alert: HeliographDegraded
        expr: max by (job, site) (heliograph_health{health="degraded"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One more failure could stop the site.

      # A node that is down reports nothing, so the rules above miss a site that is wholly down.
      - alert: HeliographSiteDown
        expr: max by (job, site) (up{job=~"heliograph.*"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node of the site can be scraped.

      # A target that discovery no longer lists has no "up" at all. A site that was retired fires for a day.
      - alert: HeliographTargetsGone
        expr: >
          max by (job, site) (present_over_time(up{job=~"heliograph.*"}[1d])) unless max by (job, site) (up{job=~"heliograph.*"})
          or absent_over_time(up{job=~"heliograph.*"}[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no node of the site to scrape. Check its discovery, and that the nodes exist.

      # Critical counts too, or a lag that swung between the two would never fire.
      - alert: HeliographLagWarning
        expr: max by (job, site, member) (heliograph_member_alert{alert=~"warning|critical"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.member }} lacks more than 100 writes.'

      - alert: HeliographLagCritical
        expr: max by (job, site, member) (heliograph_member_alert{alert="critical"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.member }} lacks more than 1,000 writes.'

      - alert: HeliographLagSlow
        expr: max by (job, site, member) (heliograph_member_alert{alert="slow"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.member }} is more than a second behind.'

      # Only the primary reports on links. Merging keeps a failover from starting the wait again.
      - alert: HeliographLinkBlocked
        expr: max by (job, site, peer, tree) (heliograph_link_state{state="blocked"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.tree }} is not shipped to {{ $labels.peer }}. "heliograph status" says why.'

      - alert: HeliographLinkDown
        expr: max by (job, site, peer) (heliograph_link_state{state="connecting"} or heliograph_linked_site_state{state="connecting"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.peer }} cannot be reached.'

      - alert: HeliographLinkBehind
        expr: max by (job, site, peer) (heliograph_linked_site_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Writes have waited over a minute for {{ $labels.peer }}. "heliograph status" says why.'

      - alert: HeliographWarning
        expr: max by (job, site, instance) (heliograph_warnings) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has a warning, such as a token file that failed to reload. Its status says what to do.'

      - alert: HeliographDiskFilling
        expr: predict_linear(heliograph_disk_free_bytes[1h], 6 * 3600) < heliograph_disk_reserve_bytes
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: At this rate {{ $labels.instance }} is down to its disk reserve within six hours.

      - alert: HeliographDiskFull
        expr: heliograph_disk_free_bytes < heliograph_disk_reserve_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} is below its disk reserve. If it votes and holds data, only deletes are taken.'

      # Witnesses know of no backup, so the site has had none only if a primary knows of none.
      - alert: HeliographBackupOld
        expr: >
          max by (job, site) (heliograph_role{role="primary"}) == 1
          unless time() - max by (job, site) (heliograph_last_backup_timestamp_seconds) < 26 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The site has had no backup for over a day, and no archive is keeping up.

      - alert: HeliographCopyDamaged
        expr: max by (job, site) (heliograph_copies_damaged) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A copy is damaged, and has not been seeded again. "heliograph status" says which.

      - alert: HeliographCopiesDiffer
        expr: max by (job, site) (heliograph_copies_differ) == 1
        labels: {severity: critical}
        annotations:
          summary: The copies differ, with no damage to explain it. "heliograph status" names the trees.
