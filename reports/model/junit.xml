<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="simulate">
  <testsuite name="scan" time="2.276" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="scan" name="the harness sends requests within 50 ms at p99"><system-out>0 ms</system-out></testcase>
    <testcase classname="scan" name="some measured order needs closing"><system-out>95,679 did</system-out></testcase>
    <testcase classname="scan" name="violations.wrongly_cancelled == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.closed_early == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.never_closed == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.wrong_release == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.money_kept == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.duplicate_order == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="scan" name="violations.wrong_reminder == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="scan" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="delay-queue" time="3.736" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="delay-queue" name="the harness sends requests within 50 ms at p99"><system-out>0 ms</system-out></testcase>
    <testcase classname="delay-queue" name="some measured order needs closing"><system-out>98,812 did</system-out></testcase>
    <testcase classname="delay-queue" name="violations.wrongly_cancelled == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.closed_early == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.never_closed == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.wrong_release == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.money_kept == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.duplicate_order == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="violations.wrong_reminder == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delay-queue" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="redis-expiry" time="5.022" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="redis-expiry" name="the harness sends requests within 50 ms at p99"><system-out>0 ms</system-out></testcase>
    <testcase classname="redis-expiry" name="some measured order needs closing"><system-out>94,790 did</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.wrongly_cancelled == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.closed_early == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.never_closed == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.wrong_release == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.money_kept == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.duplicate_order == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="violations.wrong_reminder == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-expiry" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="redis-zset" time="2.828" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="redis-zset" name="the harness sends requests within 50 ms at p99"><system-out>0 ms</system-out></testcase>
    <testcase classname="redis-zset" name="some measured order needs closing"><system-out>98,653 did</system-out></testcase>
    <testcase classname="redis-zset" name="violations.wrongly_cancelled == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.closed_early == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.never_closed == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.wrong_release == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.money_kept == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.duplicate_order == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="violations.wrong_reminder == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="redis-zset" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="dlx" time="3.49" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="dlx" name="the harness sends requests within 50 ms at p99"><system-out>0 ms</system-out></testcase>
    <testcase classname="dlx" name="some measured order needs closing"><system-out>98,799 did</system-out></testcase>
    <testcase classname="dlx" name="violations.wrongly_cancelled == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.closed_early == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.never_closed == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.wrong_release == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.money_kept == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.duplicate_order == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="dlx" name="violations.wrong_reminder == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="dlx" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="delayed-plugin" time="4.017" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="delayed-plugin" name="the harness sends requests within 50 ms at p99"><system-out>0 ms</system-out></testcase>
    <testcase classname="delayed-plugin" name="some measured order needs closing"><system-out>98,799 did</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.wrongly_cancelled == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.closed_early == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.never_closed == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.wrong_release == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.money_kept == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.duplicate_order == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="violations.wrong_reminder == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="delayed-plugin" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="rocketmq-levels" time="3.291" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="rocketmq-levels" name="the harness sends requests within 50 ms at p99"><system-out>0 ms</system-out></testcase>
    <testcase classname="rocketmq-levels" name="some measured order needs closing"><system-out>98,621 did</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.wrongly_cancelled == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.closed_early == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.never_closed == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.wrong_release == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.money_kept == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.duplicate_order == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="violations.wrong_reminder == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-levels" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
  <testsuite name="rocketmq-timer" time="2.915" tests="10" failures="0" errors="0" skipped="0">
    <testcase classname="rocketmq-timer" name="the harness sends requests within 50 ms at p99"><system-out>0 ms</system-out></testcase>
    <testcase classname="rocketmq-timer" name="some measured order needs closing"><system-out>97,079 did</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.wrongly_cancelled == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.closed_early == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.never_closed == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.wrong_release == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.money_kept == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.duplicate_order == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="violations.wrong_reminder == 0"><system-out>0 of 600,852 measured orders</system-out></testcase>
    <testcase classname="rocketmq-timer" name="99% of orders are checked out as they arrive"><system-out>100%</system-out></testcase>
  </testsuite>
</testsuites>
