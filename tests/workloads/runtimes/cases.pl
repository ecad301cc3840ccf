# Scripts whose stacks are known. The cases are the same in each language.
use strict;
use warnings;
no warnings 'recursion';
use List::Util ();

my $ROUND = 30000;
$| = 1;

sub heavy { my $x; $x = $_ * $_ % 7 for 1 .. 3 * $ROUND }
sub light { my $x; $x = $_ * $_ % 7 for 1 .. $ROUND }
sub middle { heavy(); light() }

sub outermost {
    my $end = (times)[0] + (shift // 0.15);
    middle() while (times)[0] < $end;
}

sub descend { $_[0] > 1 ? descend($_[0] - 1) : outermost() }
sub wait_for_input { print "ready\n"; sysread STDIN, my $byte, 1 }

# An eval under a callback has a dispatch loop of its own.
sub called_back { eval { outermost() }; 1 }

sub report {
    my @lines;
    while (my @caller = caller scalar @lines) { unshift @lines, $caller[2] }
    print "@lines\n";
}

sub long_function {
    my ($action, $i) = @_;
    # FILLER
    report(), $action->();
}

sub Cart::total { outermost() }
sub Cart::DESTROY { outermost() }
sub in_thread { outermost() }
sub in_child { outermost(); exit }
sub compare { outermost(); 0 }

sub main::split { print "ready\n"; <STDIN>; outermost(0.5) }
sub short { outermost(0.04) }
sub deep { descend(200) }
sub too_deep { descend(1500) }
sub sleeper { wait_for_input() }
sub callback { List::Util::first(\&called_back, 1) }
sub methods { (bless {}, 'Cart')->total }
sub forks { waitpid fork || in_child(), 0 }
sub sorts { my @sorted = sort { compare() + 0 } 1, 2 }
sub evals { eval 'outermost(); 1' }

sub lines {
    for my $action (\&outermost, \&wait_for_input) {
        long_function(
            $action,
        );
    }
}

sub threads {
    require threads;
    $_->join for map { 'threads'->create(\&in_thread) } 1, 2;
}

sub native {
    my @words = map { "word $_" } 1 .. 20000;
    my $end = (times)[0] + 0.15;
    my $last;
    $last = List::Util::maxstr(@words) while (times)[0] < $end;
}

main->can($ARGV[0])->();
