<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="simulate">
  <testsuite name="scan" time="30.893" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="scan" name="the harness sends requests within 50 ms at p99"><system-out>2.06 ms</system-out></testcase>
    <testcase classname="scan" name="some measured order needs closing"><system-out>2,797 did</system-out></testcase>
    <testcase classname="scan" name="violations.wrongly_cancelled == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.closed_early == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.never_closed == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.wrong_release == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.money_kept == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.duplicate_order == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.wrong_reminder == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="scan" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="delay-queue" time="28.762" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="delay-queue" name="the harness sends requests within 50 ms at p99"><system-out>1.43 ms</system-out></testcase>
    <testcase classname="delay-queue" name="some measured order needs closing"><system-out>2,868 did</system-out></testcase>
    <testcase classname="delay-queue" name="violations.wrongly_cancelled == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.closed_early == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.never_closed == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.wrong_release == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.money_kept == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.duplicate_order == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.wrong_reminder == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="redis-expiry" time="32.126" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="redis-expiry" name="the harness sends requests within 50 ms at p99"><system-out>1.35 ms</system-out></testcase>
    <testcase classname="redis-expiry" name="some measured order needs closing"><system-out>2,784 did</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.wrongly_cancelled == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.closed_early == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.never_closed == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.wrong_release == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.money_kept == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.duplicate_order == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.wrong_reminder == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="redis-zset" time="28.898" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="redis-zset" name="the harness sends requests within 50 ms at p99"><system-out>1.75 ms</system-out></testcase>
    <testcase classname="redis-zset" name="some measured order needs closing"><system-out>2,857 did</system-out></testcase>
    <testcase classname="redis-zset" name="violations.wrongly_cancelled == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.closed_early == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.never_closed == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.wrong_release == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.money_kept == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.duplicate_order == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.wrong_reminder == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="dlx" time="28.788" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="dlx" name="the harness sends requests within 50 ms at p99"><system-out>1.85 ms</system-out></testcase>
    <testcase classname="dlx" name="some measured order needs closing"><system-out>2,858 did</system-out></testcase>
    <testcase classname="dlx" name="violations.wrongly_cancelled == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.closed_early == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.never_closed == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.wrong_release == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.money_kept == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.duplicate_order == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.wrong_reminder == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="dlx" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="delayed-plugin" time="28.906" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="delayed-plugin" name="the harness sends requests within 50 ms at p99"><system-out>1.34 ms</system-out></testcase>
    <testcase classname="delayed-plugin" name="some measured order needs closing"><system-out>2,858 did</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.wrongly_cancelled == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.closed_early == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.never_closed == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.wrong_release == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.money_kept == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.duplicate_order == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.wrong_reminder == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="rocketmq-levels" time="28.918" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="rocketmq-levels" name="the harness sends requests within 50 ms at p99"><system-out>2.05 ms</system-out></testcase>
    <testcase classname="rocketmq-levels" name="some measured order needs closing"><system-out>2,856 did</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.wrongly_cancelled == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.closed_early == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.never_closed == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.wrong_release == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.money_kept == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.duplicate_order == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.wrong_reminder == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="rocketmq-timer" time="30.006" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="rocketmq-timer" name="the harness sends requests within 50 ms at p99"><system-out>1.19 ms</system-out></testcase>
    <testcase classname="rocketmq-timer" name="some measured order needs closing"><system-out>2,817 did</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.wrongly_cancelled == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.closed_early == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.never_closed == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.wrong_release == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.money_kept == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.duplicate_order == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.wrong_reminder == 0"><system-out>0 of 19,962 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
</testsuites>
