# Spins 30 frames deep for some seconds, and prints the share of them in which it did not run.
use strict;
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

sub spin {
    my ($depth, $seconds) = @_;
    return spin($depth - 1, $seconds) if $depth;
    my ($last, $lost) = (clock_gettime(CLOCK_MONOTONIC), 0);
    my $end = $last + $seconds;
    while ((my $now = clock_gettime(CLOCK_MONOTONIC)) < $end) {
        $lost += $now - $last if $now - $last > 2e-6;
        $last = $now;
    }
    return $lost / $seconds;
}

print spin(30, $ARGV[0]), "\n";
